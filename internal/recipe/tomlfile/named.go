package tomlfile

// Named returns a place in no file, which messages call by a name.
func Named(name string) Place { return Place{file: name} }
