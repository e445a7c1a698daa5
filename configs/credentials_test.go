package configs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCredentialStandsInForAFileThatCannotBeRead(t *testing.T) {
	copies := t.TempDir()
	t.Setenv("CREDENTIALS_DIRECTORY", copies)
	for _, id := range []string{"pass", "credentials_pass", "no_such_pass"} {
		if err := os.WriteFile(filepath.Join(copies, id), []byte(id+"\n"), 0o400); err != nil {
			t.Fatal(err)
		}
	}
	for file, want := range map[string]Secret{"pass": "the file itself", "credentials/pass": "credentials_pass", "/no/such/pass": "no_such_pass"} {
		config := mustLoad(t, minimal+"    password_file: "+file, map[string]string{"pass": "the file itself"})
		equal(t, file, string(config.Clusters[0].Password), string(want))
	}
	// Another file of that name holds another server's password.
	config := &Config{dir: t.TempDir()}
	equal(t, "no credential", config.secretPath("other/pass"), filepath.Join(config.dir, "other/pass"))
}
