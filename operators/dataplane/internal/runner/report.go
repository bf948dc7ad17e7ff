package runner

import (
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

const (
	reportPrefix   = "rackyard-report:"
	hashPrefix     = "rackyard-report-sha256:"
	maxReportBytes = 32 << 20
)

var reportLine = regexp.MustCompile(reportPrefix + `([A-Za-z0-9+/=]+)`)

// Report is what the callback in report.py saw, by host name.
type Report map[string]HostReport

// HostReport is one host's part of a Report.
type HostReport struct {
	// Tasks counts the service's tasks that had a result, but not those that run whatever the tags.
	Tasks int32 `json:"tasks,omitempty"`
	// Finished is true if the host got to the end, even past a rescued failure.
	Finished     bool         `json:"finished,omitempty"`
	Changed      int32        `json:"changed,omitempty"`
	ChangedTasks []string     `json:"changedTasks,omitempty"`
	Failure      *TaskFailure `json:"failure,omitempty"`
	// HostKey is the key that ssh accepted on first use.
	HostKey string `json:"hostKey,omitempty"`
	// Identity is the output of the task that identifies the machine.
	Identity string `json:"identity,omitempty"`
	// Output is that of the closing task.
	Output string `json:"output,omitempty"`
}

// TaskFailure is the last task that failed on a host.
type TaskFailure struct {
	Task        string `json:"task"`
	Message     string `json:"message"`
	Unreachable bool   `json:"unreachable,omitempty"`
	// Opening is true for a task that comes before the service.
	Opening bool `json:"opening,omitempty"`
}

// ReportIsInLog reports whether a termination message only holds the report's hash.
func ReportIsInLog(message string) bool { return strings.HasPrefix(message, hashPrefix) }

// ReadReport reads the report from a termination message, or from the line of
// the log whose hash the message holds. A host's output can't forge that line.
func ReadReport(message string, log []byte) (Report, error) {
	if packed, ok := strings.CutPrefix(message, reportPrefix); ok {
		return unpack([]byte(packed))
	}
	want, ok := strings.CutPrefix(message, hashPrefix)
	if !ok {
		return nil, errors.New("there is no report")
	}
	for _, match := range reportLine.FindAllSubmatch(log, -1) {
		if sum := sha256.Sum256(match[1]); hex.EncodeToString(sum[:]) == strings.TrimSpace(want) {
			return unpack(match[1])
		}
	}
	return nil, errors.New("the report is not in the pod's log")
}

func unpack(packed []byte) (Report, error) {
	var report Report
	reader, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(packed)))
	if err == nil {
		var plain []byte
		if plain, err = io.ReadAll(io.LimitReader(reader, maxReportBytes)); err == nil {
			err = json.Unmarshal(plain, &report)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the report is damaged: %w", err)
	}
	return report, nil
}
