package shell

import "github.com/bridle/bridle/internal/loop/feature"

// Feature has the tools shell and job. Jobs outlast neither the session, nor the
// preset under which they began.
func Feature(o Options) feature.Feature {
	s := Open(o)
	return feature.Feature{Tools: s.Tools(), OnTighten: s.StopJobs, Close: s.Close}
}
