// Without gate, the first test hangs for ten minutes. Run it with `gate run`.
package deploy

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

func TestApply(t *testing.T) {
	output, err := exec.Command("./kubectl", "apply").Output()
	if err != nil || !bytes.Contains(output, []byte("configured")) {
		t.Fatalf("kubectl said %q: %v", output, err)
	}
}

func TestTheFakeIsAScript(t *testing.T) {
	script, err := os.ReadFile("kubectl")
	if err != nil || !bytes.HasPrefix(script, []byte("#!")) {
		t.Fatalf("kubectl is no script: %v", err)
	}
}
