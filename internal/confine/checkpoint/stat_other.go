//go:build !unix

package checkpoint

import "os"

func takeOwner(*os.Root, string, string) error { return nil }

func hasOtherNames(*os.Root, string) bool { return false }

func inodeOf(os.FileInfo) uint64 { return 0 }
