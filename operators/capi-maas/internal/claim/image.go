package claim

import (
	"regexp"
	"strings"

	"github.com/rackyard/rackyard/operators/capi-maas/internal/maas"
)

var ubuntuVersion = regexp.MustCompile(`^\d\d\.\d\d$`)

// runs reports whether MAAS chose the very image that was named. For a name that it does not
// know, MAAS quietly takes the last image whose name begins with it.
func runs(image string, s maas.Server) bool {
	series, sameOS := seriesOf(image, s)
	return sameOS && (s.Series == series || (s.OS == "ubuntu" && ubuntuVersion.MatchString(series)))
}

// resembles reports whether MAAS might have chosen the server's image for that name.
func resembles(image string, s maas.Server) bool {
	series, sameOS := seriesOf(image, s)
	return runs(image, s) || (sameOS && strings.HasPrefix(s.Series, series))
}

func seriesOf(image string, s maas.Server) (series string, sameOS bool) {
	if os, series, qualified := strings.Cut(image, "/"); qualified {
		return series, os == s.OS
	}
	return image, true
}
