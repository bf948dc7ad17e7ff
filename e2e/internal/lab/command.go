package lab

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// systemPath is missing from the PATH of many shells, and holds ip, runc and sshd.
	systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"
	tailLines  = 20
	tailBytes  = 8 << 10
)

// Binary is the path of a program that a component's Prepare has provided.
func (l *Lab) Binary(name string) string { return l.Path("bin", name) }

// LookPath finds a program among those that the lab provides, and then on the PATH.
func (l *Lab) LookPath(name string) (string, error) {
	if strings.ContainsRune(name, filepath.Separator) {
		return name, nil
	}
	for _, dir := range filepath.SplitList(l.searchPath()) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the lab needs the program %s, which is not on the PATH", name)
}

func (l *Lab) searchPath() string {
	return strings.Join([]string{l.Path("bin"), os.Getenv("PATH"), systemPath}, string(filepath.ListSeparator))
}

// Environ is the caller's environment, pointed at the lab's cluster and programs.
func (l *Lab) Environ() []string {
	return append(os.Environ(), "PATH="+l.searchPath(), "KUBECONFIG="+l.Kubeconfig(), "KUBECACHEDIR="+l.KubectlCache(), DirVariable+"="+l.Dir)
}

// KubectlCache goes with the lab. The next lab has the same address, but perhaps other kinds.
func (l *Lab) KubectlCache() string { return l.Path("kubectl-cache") }

// Command prepares a program to run once, in the checkout and with Environ.
func (l *Lab) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	path, err := l.LookPath(name)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Args[0], cmd.Err, cmd.Dir, cmd.Env = name, err, l.Root, l.Environ()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	return cmd
}

// Exec runs a program once and returns its standard output.
func (l *Lab) Exec(ctx context.Context, name string, args ...string) (string, error) {
	return Output(l.Command(ctx, name, args...))
}

// Apply applies YAML manifests on the server side. Further arguments go to kubectl.
func (l *Lab) Apply(ctx context.Context, manifests string, args ...string) error {
	apply := []string{"apply", "--server-side", "--force-conflicts", "--filename=-"}
	cmd := l.Command(ctx, "kubectl", append(apply, args...)...)
	cmd.Stdin = strings.NewReader(manifests)
	_, err := Output(cmd)
	return err
}

// AwaitCRDs waits until the API server serves every CRD that it has. Further arguments go to kubectl.
func (l *Lab) AwaitCRDs(ctx context.Context, args ...string) error {
	wait := append([]string{"wait", "--for=condition=Established", "customresourcedefinitions", "--all"}, args...)
	// Until a new CRD has its first condition, kubectl fails instead of waiting.
	return Poll(ctx, 3*time.Minute, func(ctx context.Context) error {
		_, err := l.Exec(ctx, "kubectl", wait...)
		return err
	})
}

// Output runs cmd and returns its standard output. An error quotes the end of what it printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, LastLines(stdout.String()+stderr.String()))
	}
	return stdout.String(), nil
}

// Logged runs a long or noisy command with its output appended to the named log, which an error quotes.
func (l *Lab) Logged(name string, cmd *exec.Cmd) error {
	log, err := l.openLog(name)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintf(log, "--- %s at %s\n", strings.Join(cmd.Args, " "), time.Now().Format(time.RFC3339))
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, Tail(log.Name()))
	}
	return nil
}

func (l *Lab) openLog(name string) (*os.File, error) {
	if err := os.MkdirAll(l.Path("logs"), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(l.Log(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// Tail quotes the end of a log, and says where the rest is.
func Tail(path string) string {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-tailBytes, io.SeekEnd) // A shorter file is read from its start.
	content, _ := io.ReadAll(file)
	return "the end of " + path + ":\n" + LastLines(string(content))
}

// LastLines quotes the end of some output.
func LastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return "  | " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  | ")
}

// Quote makes text one word for a shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
