package witness

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackyard/rackyard/e2e/internal/witness/report"
)

func TestVerdicts(t *testing.T) {
	write := func(boot string, found, number uint64) report.Report {
		return report.Report{BootID: boot, Found: found, Write: number, Uptime: time.Duration(number) * time.Second}
	}
	for name, tt := range map[string]struct {
		reports           []report.Report
		reconnected       bool
		disturbed, harmed string
	}{
		"steady":                          {reports: []report.Report{write("a", 0, 7), write("a", 0, 8)}},
		"heard again, late, by multicast": {reports: []report.Report{write("a", 0, 7), write("a", 0, 8), write("a", 0, 7)}},
		"never heard":                     {disturbed: "0 boots"},
		"a broken connection":             {reports: []report.Report{write("a", 0, 7)}, reconnected: true, disturbed: "2 TCP connections"},
		"restarted with its last write":   {reports: []report.Report{write("a", 0, 7), write("b", 7, 8)}, disturbed: "2 boots"},
		"restarted with one more":         {reports: []report.Report{write("a", 0, 7), write("b", 8, 9)}, disturbed: "2 boots"},
		"rebuilt": {
			reports:   []report.Report{write("a", 0, 7), write("b", 0, 1), write("b", 0, 9), write("c", 9, 10)},
			disturbed: "3 boots", harmed: "lost 7 acknowledged writes",
		},
		"the old boot runs on": {
			reports:   []report.Report{write("a", 0, 7), write("b", 7, 8), write("a", 0, 8)},
			disturbed: "2 boots", harmed: "boot a was heard after boot b",
		},
		"both ends of a migration run": {
			reports:   []report.Report{write("a", 0, 7), {BootID: "a", Write: 7, Uptime: time.Hour}},
			disturbed: "two copies ran", harmed: "made write 7 twice",
		},
		"a copy without a network writes": {
			reports:   []report.Report{{BootID: "a", Write: 7, Overwritten: true}},
			disturbed: "two copies ran", harmed: "another's write",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := history{Record: Record{Connections: 1}}
			if tt.reconnected {
				h.Connections++
			}
			for _, r := range tt.reports {
				h.hear(r)
			}
			expect(t, tt.disturbed, h.Undisturbed())
			expect(t, tt.harmed, h.Intact())
		})
	}
}

func expect(t *testing.T, problem string, err error) {
	t.Helper()
	if problem == "" {
		assert.NoError(t, err)
	} else {
		assert.ErrorContains(t, err, problem)
	}
}

func TestSilence(t *testing.T) {
	var h history
	start := time.Unix(1000, 0)
	h.answer(report.Report{BootID: "a", Write: 1}, start)
	h.answer(report.Report{BootID: "a", Write: 2}, start.Add(time.Second))
	h.hear(report.Report{BootID: "b", Found: 2, Write: 3})
	h.answer(report.Report{BootID: "b", Found: 2, Write: 4}, start.Add(40*time.Second))
	h.answer(report.Report{BootID: "b", Found: 2, Write: 5}, start.Add(41*time.Second))

	assert.Equal(t, 39*time.Second, h.LongestSilence)
	assert.Equal(t, start.Add(40*time.Second), h.FirstAnswered)
	assert.EqualValues(t, 5, h.LastWrite)
}

func TestLinkLocal(t *testing.T) {
	mac, err := net.ParseMAC("fa:16:3e:12:34:56")
	require.NoError(t, err)
	assert.Equal(t, "fe80::f816:3eff:fe12:3456%tenant", linkLocal(mac, "tenant").String())
}
