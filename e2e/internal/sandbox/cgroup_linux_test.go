package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhereTheCgroupsGo(t *testing.T) {
	for table, want := range map[string][]string{
		"0::/user.slice/session-1.scope\n": {"/sys/fs/cgroup"},
		"4:memory:/jobs/a:b\n2:cpu,cpuacct:/\n1:name=systemd:/\n0::/init\n": {
			"/sys/fs/cgroup/memory/jobs/a:b", "/sys/fs/cgroup/cpu,cpuacct", "/sys/fs/cgroup/systemd", "/sys/fs/cgroup/unified/init",
		},
	} {
		var parents []string
		for _, h := range parseHierarchies(table) {
			parents = append(parents, h.parent())
		}
		assert.Equal(t, want, parents)
	}
}
