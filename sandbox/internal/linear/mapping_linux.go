package linear

import (
	"bytes"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A page that the guest has written stays its own, and is copied back after
	// each call: that is ten times cheaper than the fault of its next write.
	// Such pages are dropped instead when they are many, and now and then, so
	// that one large call does not slow all later ones.
	maxKept   = 4 << 20
	dropEvery = 256

	hugePage  = 2 << 20
	readWrite = unix.PROT_READ | unix.PROT_WRITE
)

var pageSize = os.Getpagesize()

// A mapping is address space for a memory at its largest. Once restored, it
// starts with a private, copy-on-write view of the image's file.
type mapping struct {
	region   []byte
	file     *file
	restores int
	pages    []pageEntry
	written  []int // the offsets of the pages that are the mapping's own
	// faults is the process's count when those were found. Only a fault adds
	// one, so the list is good for as long as the count stands.
	faults int64
}

// reserve returns nil if the system refuses.
func reserve(size int) *mapping {
	region, err := unix.Mmap(-1, 0, size, readWrite, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil
	}
	return &mapping{region: region}
}

// grow makes the start of the region a memory's content. One that becomes large
// asks for huge pages, which spare it most of its faults: those are much of a
// runtime's start, and no fuel pays for them.
func (m *mapping) grow(from, to int) []byte {
	if from < hugePage && to >= hugePage {
		_ = unix.Madvise(m.region, unix.MADV_HUGEPAGE) // only a hint
	}
	return m.region[:to:to]
}

func (m *mapping) release() {
	if m != nil {
		_ = unix.Munmap(m.region) // fails only for a region that is not mapped
	}
}

// restore reports whether the start of the region now equals the file.
func (m *mapping) restore(f *file) bool {
	view := m.region[:len(f.data)]
	if m.file != f {
		_, err := unix.MmapPtr(f.fd, 0, unsafe.Pointer(&view[0]), uintptr(len(view)), readWrite, unix.MAP_PRIVATE|unix.MAP_FIXED)
		if err == nil {
			m.file, m.pages, m.faults = f, make([]pageEntry, len(view)/pageSize), 0
		}
		return err == nil
	}
	m.restores++
	if m.restores%dropEvery != 0 && m.copyBack(view) {
		return true
	}
	m.faults = 0
	return unix.Madvise(view, unix.MADV_DONTNEED) == nil
}

// copyBack restores the written pages, unless they are many or unknown.
func (m *mapping) copyBack(view []byte) bool {
	if now := faults(); now == 0 || now != m.faults {
		if !readPages(pagemap(), view, m.pages) {
			return false
		}
		m.faults, m.written = now, m.written[:0]
		for i, page := range m.pages {
			if page.written() {
				m.written = append(m.written, i*pageSize)
			}
		}
	}
	if len(m.written)*pageSize > maxKept {
		return false
	}
	for _, at := range m.written {
		copy(view[at:at+pageSize], m.file.data[at:])
	}
	return true
}

// A file holds an image in memory that can be mapped.
type file struct {
	fd   int
	data []byte
}

// newFile returns nil if the system refuses.
func newFile(content []byte) *file {
	fd, err := unix.MemfdCreate("guest", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	if writeSparse(fd, content) {
		if data, err := unix.Mmap(fd, 0, len(content), unix.PROT_READ, unix.MAP_SHARED); err == nil {
			return &file{fd, data}
		}
	}
	unix.Close(fd)
	return nil
}

// writeSparse leaves holes for zeros, which most of a young memory is.
func writeSparse(fd int, content []byte) bool {
	if unix.Ftruncate(fd, int64(len(content))) != nil {
		return false
	}
	var zeros [64 << 10]byte
	for at := 0; at < len(content); at += len(zeros) {
		chunk := content[at:min(at+len(zeros), len(content))]
		if bytes.Equal(chunk, zeros[:]) {
			continue
		}
		if n, _ := unix.Pwrite(fd, chunk, int64(at)); n != len(chunk) {
			return false
		}
	}
	return true
}

func (f *file) release() {
	if f != nil {
		_ = unix.Munmap(f.data) // fails only for a region that is not mapped
		unix.Close(f.fd)
	}
}

// A pageEntry is what /proc/self/pagemap says about one page.
type pageEntry uint64

// written reports whether a page of a private mapping has a copy of its own.
func (e pageEntry) written() bool {
	const present, swapped, fromFile = 1 << 63, 1 << 62, 1 << 61
	return e&(present|swapped) != 0 && e&fromFile == 0
}

// pagemap returns a descriptor of the process's page map, or -1. An emulated
// kernel may report nothing, so it must first notice a write of our own.
var pagemap = sync.OnceValue(func() int {
	fd, err := unix.Open("/proc/self/pagemap", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	if probe := reserve(pageSize); probe != nil {
		defer probe.release()
		before, page := faults(), make([]pageEntry, 1)
		probe.region[0] = 1
		if faults() != before && readPages(fd, probe.region, page) && page[0].written() {
			return fd
		}
	}
	unix.Close(fd)
	return -1
})

// faults counts the page faults of the whole process, or returns 0.
func faults() int64 {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return int64(usage.Minflt + usage.Majflt) //nolint:unconvert // they have 32 bits on some systems
}

// readPages fills pages with the entries of a region, and reports success.
func readPages(fd int, region []byte, pages []pageEntry) bool {
	const entrySize = 8
	first := uintptr(unsafe.Pointer(&region[0])) / uintptr(pageSize)
	buf := unsafe.Slice((*byte)(unsafe.Pointer(&pages[0])), len(pages)*entrySize)
	n, _ := unix.Pread(fd, buf, int64(first)*entrySize)
	return n == len(buf)
}
