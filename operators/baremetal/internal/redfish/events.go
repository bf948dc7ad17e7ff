package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bmv1 "github.com/rackyard/rackyard/apis/baremetal/v1beta1"
	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// maxLinkedEntries bounds the requests for a log that lists only links.
const maxLinkedEntries = 20

// notEvents matches the logs that are large and say nothing of the hardware.
var notEvents = regexp.MustCompile(`(?i)journal|dump|postcode|audit|diagnostic|debug|hostlogger|fdr`)

func (w *walk) criticalEvents(ctx context.Context, collections ...link) []bmv1.LogEntry {
	var services []link
	for _, collection := range collections {
		services = append(services, w.links(ctx, collection)...)
	}
	services = slices.DeleteFunc(services, func(l link) bool { return notEvents.MatchString(path.Base(string(l))) })
	slices.Sort(services)

	var events []bmv1.LogEntry
	each(ctx, w, slices.Compact(services), func(_ string, service logService) {
		for _, entry := range w.entries(ctx, service.Entries) {
			if entry.Severity.is("Critical") {
				events = append(events, bmv1.LogEntry{
					Time: parseTime(cmp.Or(entry.Created, entry.EventTimestamp)), Message: cmp.Or(entry.Message.clean(), entry.Name.clean()),
				})
			}
		}
	})
	return bmc.Latest(events)
}

// entries reads both ends of a log, since vendors disagree on which is the new one.
func (w *walk) entries(ctx context.Context, collection link) []logEntry {
	first, _, err := get[page](ctx, w.client, collection)
	w.note(err)
	members := first.Members
	if rest := int(first.Count.count()) - len(members); rest > 0 && first.Next != "" {
		last, _, err := get[page](ctx, w.client, link(fmt.Sprintf("%s?$skip=%d", collection, max(rest, len(members)))))
		w.note(err)
		members = append(members, last.Members...)
	}

	var entries []logEntry
	var linked []link
	for _, member := range members {
		var l link
		if entry, _ := decode[logEntry](member); entry != (logEntry{}) {
			entries = append(entries, entry)
		} else if json.Unmarshal(member, &l) == nil {
			linked = append(linked, l)
		}
	}
	if extra := len(linked) - maxLinkedEntries; extra > 0 {
		linked = slices.Delete(linked, maxLinkedEntries/2, maxLinkedEntries/2+extra)
	}
	each(ctx, w, linked, func(_ string, entry logEntry) { entries = append(entries, entry) })
	return entries
}

func parseTime(value text) *metav1.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"} {
		// An unset clock reads as some year that the API server can't store.
		if t, err := time.Parse(layout, value.clean()); err == nil && t.Year() >= 1970 && t.Year() < 9999 {
			return &metav1.Time{Time: t.UTC().Truncate(time.Second)}
		}
	}
	return nil
}
