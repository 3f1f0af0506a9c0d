package surface

// RealEncoder is package model's. That package imports this one, so only an
// external test can fetch it.
var RealEncoder NewEncoder
