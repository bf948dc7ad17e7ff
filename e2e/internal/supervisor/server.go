package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/rpc"
	"os"
	"os/signal"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	serviceName  = "Supervisor"
	restartGrace = 10 * time.Second
)

type process struct {
	spec   Spec
	status Status
	pid    int
	exited chan struct{}
}

// server's exported methods are the remote procedures that Client calls.
type server struct {
	logs     string
	shutdown chan os.Signal

	mu        sync.Mutex
	processes map[string]*process
}

// Serve supervises until it is shut down or gets SIGTERM. A process's output is appended to
// <logs>/<name>.log. Serve reaps every child of the calling process, as a PID 1 must.
func Serve(listener net.Listener, logs string) error {
	s := &server{logs: logs, shutdown: make(chan os.Signal, 1), processes: map[string]*process{}}
	remote := rpc.NewServer()
	if err := remote.RegisterName(serviceName, s); err != nil {
		return err
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	signal.Notify(s.shutdown, syscall.SIGTERM, syscall.SIGINT)
	go remote.Accept(listener)

	for {
		select {
		case <-children:
			s.reap()
		case <-s.shutdown:
			s.killAll()
			return nil
		}
	}
}

func (s *server) Ensure(spec Spec, reply *Status) error {
	s.mu.Lock()
	old := s.processes[spec.Name]
	s.mu.Unlock()
	if old != nil && !reflect.DeepEqual(old.spec, spec) {
		if err := s.Stop(StopRequest{Name: spec.Name, Grace: restartGrace}, reply); err != nil {
			return err
		}
	}
	return s.start(spec, reply)
}

func (s *server) Start(name string, reply *Status) error {
	p, err := s.find(name)
	if err != nil {
		return err
	}
	return s.start(p.spec, reply)
}

func (s *server) Stop(request StopRequest, reply *Status) error {
	p, err := s.find(request.Name)
	if err != nil {
		return err
	}
	if request.Grace > 0 {
		s.signal(p, syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(request.Grace):
		}
	}
	s.signal(p, syscall.SIGKILL)
	<-p.exited
	return s.Status(request.Name, reply)
}

func (s *server) Status(name string, reply *Status) error {
	p, err := s.find(name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*reply = p.status
	return nil
}

func (s *server) List(prefix string, reply *[]Status) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.processes)) {
		if strings.HasPrefix(name, prefix) {
			*reply = append(*reply, s.processes[name].status)
		}
	}
	return nil
}

func (s *server) Shutdown(bool, *bool) error {
	select {
	case s.shutdown <- syscall.SIGTERM:
	default:
	}
	return nil
}

func (s *server) find(name string) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.processes[name]
	if !ok {
		return nil, fmt.Errorf("the lab has no process %q; `lab ps` lists them", name)
	}
	return p, nil
}

func (s *server) start(spec Spec, reply *Status) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.processes[spec.Name]; p != nil && p.status.Running {
		*reply = p.status
		return nil
	}
	pid, err := s.spawn(spec)
	if err != nil {
		return fmt.Errorf("starting %s: %w", spec.Name, err)
	}
	*reply = Status{Name: spec.Name, Running: true, Since: time.Now()}
	s.processes[spec.Name] = &process{spec: spec, status: *reply, pid: pid, exited: make(chan struct{})}
	return nil
}

func (s *server) spawn(spec Spec) (int, error) {
	log, err := os.OpenFile(filepath.Join(s.logs, spec.Name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	fmt.Fprintf(log, "--- %s started at %s\n", spec.Name, time.Now().Format(time.RFC3339))

	attributes := &syscall.SysProcAttr{Setpgid: true, Chroot: spec.Root}
	dieWithParent(attributes)
	return syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{
		Dir:   "/",
		Env:   mergeEnv(os.Environ(), spec.Env),
		Files: []uintptr{os.Stdin.Fd(), log.Fd(), log.Fd()},
		Sys:   attributes,
	})
}

// mergeEnv drops the variables of base that overrides sets too.
func mergeEnv(base, overrides []string) []string {
	kept := slices.DeleteFunc(slices.Clone(base), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(overrides, func(o string) bool { return strings.HasPrefix(o, name+"=") })
	})
	return append(kept, overrides...)
}

// signal reaches the whole process group, and never a number that may have been reused.
func (s *server) signal(p *process, sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.status.Running {
		_ = syscall.Kill(-p.pid, sig)
	}
}

func (s *server) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		for _, p := range s.processes {
			if p.pid == pid && p.status.Running {
				_ = syscall.Kill(-pid, syscall.SIGKILL) // Workers must not outlive their parent.
				p.status = Status{Name: p.spec.Name, Exit: describe(status), Since: time.Now()}
				close(p.exited)
			}
		}
	}
}

// killAll keeps the lock, so that nothing can start between now and the exit.
func (s *server) killAll() {
	s.mu.Lock()
	for _, p := range s.processes {
		if p.status.Running {
			_ = syscall.Kill(-p.pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(p.pid, nil, 0, nil)
		}
	}
}

func describe(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "signal: " + status.Signal().String()
	}
	return fmt.Sprintf("exit status %d", status.ExitStatus())
}
