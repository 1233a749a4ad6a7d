package nodeagent

import (
	"os"
	"strings"
	"testing"
)

func TestCredentialOfANewerFormatIsRefusedAndKept(t *testing.T) {
	c, text := Config{StateDir: t.TempDir()}, `{"version": 2, "secret": "hush"}`
	if err := os.WriteFile(c.credentialPath(), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := c.ensureCredential()
	if now, _ := os.ReadFile(c.credentialPath()); err == nil || !strings.Contains(err.Error(), "format") || strings.Contains(err.Error(), "hush") || string(now) != text {
		t.Errorf("%v; the file holds %s", err, now)
	}
}
