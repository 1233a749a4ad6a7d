//go:build linux || freebsd

package ps

import "strings"

func splitNUL(data []byte, err error) ([]string, error) {
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 }), err
}
