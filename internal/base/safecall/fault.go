package safecall

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Fault is a panic in Bridle's own code.
type Fault struct {
	// Value is what the code panicked with, and Place its file and line.
	Value, Place string
}

func (f *Fault) Error() string {
	return fmt.Sprintf("a fault in Bridle (panic at %s: %s)", f.Place, f.Value)
}

// Catch calls Bridle's own code on the caller's goroutine. It returns that
// code's error, or a [*Fault] if it panics.
func Catch(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Fault{Value: fmt.Sprint(value), Place: panicPlace()}
		}
	}()
	return f()
}

// panicPlace returns the innermost line outside Go's runtime. Only the function
// that recovers may call it.
func panicPlace() string {
	const ownFrames = 3 // runtime.Callers, this function and its caller
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(frame.File)), path.Base(frame.File), frame.Line)
		}
	}
}
