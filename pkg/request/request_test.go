package request_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rackyard/rackyard/apis/meta"
	"github.com/rackyard/rackyard/pkg/request"
)

func TestStateOf(t *testing.T) {
	now := time.Now()
	at := func(offset time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(offset)} }
	for name, tc := range map[string]struct {
		stamp       string
		startBefore *metav1.Time
		want        request.State
	}{
		"no deadline":                     {"", nil, request.New},
		"in time":                         {"", at(time.Second), request.New},
		"at the deadline":                 {"", at(0), request.Expired},
		"started work outlives deadline":  {"mine", at(-time.Hour), request.Started},
		"a copy is never new, if in time": {"other", at(time.Hour), request.Replayed},
	} {
		obj := &metav1.ObjectMeta{UID: "mine"}
		if tc.stamp != "" {
			metav1.SetMetaDataAnnotation(obj, meta.StartedAsAnnotation, tc.stamp)
		}
		assert.Equal(t, tc.want, request.StateOf(obj, tc.startBefore, now), name)
	}
}
