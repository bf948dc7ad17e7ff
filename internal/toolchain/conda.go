package toolchain

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNoConda means that neither micromamba nor conda is on the PATH.
var ErrNoConda = errors.New("neither micromamba nor conda is on the PATH")

// Conda installs conda-forge packages, each given as name=version, and
// returns the folder of their programs.
func Conda(ctx context.Context, packages ...string) (string, error) {
	name := strings.ReplaceAll(strings.Join(packages, "_"), "=", "-")
	dir, err := Once(filepath.Join("conda", name), "trying conda-forge for "+strings.Join(packages, " "), func(dir string) error {
		for _, client := range []string{"micromamba", "conda"} {
			if _, err := exec.LookPath(client); err == nil {
				args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
				_, err := run(ctx, "", client, append(args, packages...)...)
				return err
			}
		}
		return ErrNoConda
	})
	return filepath.Join(dir, "bin"), err
}
