package supervisor

import "syscall"

// dieWithParent keeps a killed supervisor from leaving processes behind.
func dieWithParent(attributes *syscall.SysProcAttr) {
	attributes.Pdeathsig = syscall.SIGKILL
}
