package configs

import (
	"strings"
	"testing"
)

func TestSyntaxErrorsNameWhatCannotBeSeen(t *testing.T) {
	for text, want := range map[string]string{
		"moves:\n\tbudget: 1\n":              "line 2 is indented with a tab",
		"```yaml\nmode: heal\n```\n":         "line 1 is a Markdown fence",
		"mode:\u00a0heal\nlisten: :9877\n":   "line 1 has a no-break space",
		"mode: heal\nstate_dir: caf\xe9 x\n": "line 2 is not UTF-8",
	} {
		if _, err := fromText([]byte(text), "cdcwatch.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
