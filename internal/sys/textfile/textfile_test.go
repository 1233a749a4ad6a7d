package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestByteOrderMarksAreHonoured(t *testing.T) {
	for _, content := range []string{"aé", "\ufeffaé", "\xff\xfea\x00\xe9\x00", "\xfe\xff\x00a\x00\xe9"} {
		if got, err := Read(saved(t, content)); err != nil || got != "aé" {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	full := strings.Repeat("x", Limit)
	if got, err := Read(saved(t, full)); err != nil || got != full {
		t.Errorf("at the limit: %d bytes, %v", len(got), err)
	}
	if _, err := Read(saved(t, full+"x")); err == nil || !strings.Contains(err.Error(), "larger than 4 MiB") {
		t.Errorf("past the limit: %v", err)
	}
}

type settings struct{ Name string }

func TestYAMLAsEditorsSaveIt(t *testing.T) {
	for _, content := range []string{"name: 007", "\ufeff# ours\r\n\r\nname: 007\r\n", "---\nname: 007\n...\n", "name: 007\n---\n"} {
		var s settings
		if err := ReadYAML(saved(t, content), &s); err != nil || s.Name != "007" {
			t.Errorf("%q: got %q, %v", content, s.Name, err)
		}
	}
}

func TestYAMLErrorsNameTheFileAndTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"# nothing\n":                "is empty",
		"name: a\nnome: b\n":         `line 2: unknown key "nome"`,
		"nome: a\nNAME: b\n":         `line 1: unknown key "nome"; line 2: unknown key "NAME"`,
		"name: a\nname: b\n":         "already defined at line 1",
		"name: a\n\tother: b\n":      "has tabs",
		"name: a\n---\nname: b\n":    "more than one YAML document",
		"name: a\n---\n---\nname: b": "more than one YAML document",
	} {
		path := saved(t, content)
		if err := ReadYAML(path, &settings{}); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestTokenFileHoldsOneWord(t *testing.T) {
	if got, err := Token(saved(t, "\ufeff\r\n hush\r\n")); err != nil || got != "hush" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, content := range []string{"\n", "Keep it now\nhush\n", "Bearer hush"} {
		if _, err := Token(saved(t, content)); err == nil || !strings.Contains(err.Error(), "nothing else") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
