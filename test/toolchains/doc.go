// Package toolchains tests real package managers, compilers and clients in the OS sandbox,
// against registries and servers that the tests start on loopback. The tests are slow, so
// they have the build tag toolchains. Run them with make test-toolchains.
package toolchains
