//go:build !linux && !darwin

package process

func machineMemory() int64 { return 0 }

func kernelKills() int64 { return 0 }

func demote(int, int) {}

func allProcesses() []int { return nil }

func identify(int) (id identity, exists bool) { return id, false }

func (*monitor) memory() int64 { return 0 }
