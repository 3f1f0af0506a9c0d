package terms

import "math"

// Rarity is BM25's weight of a term that some of the documents hold. It is above 0.
func Rarity(holders, documents float64) float64 { return math.Log((documents + 1) / (holders + 0.5)) }

// LengthBias is BM25's usual b: how far a long document's uses are discounted.
const LengthBias = 0.75

// Worth is BM25's measure of a term's uses in one document, from 0 up to 1. The
// document's length is relative to the mean. A score is the sum of Rarity times Worth.
func Worth(uses, length, lengthBias float64) float64 {
	const k1 = 1.2
	return uses / (uses + k1*(1-lengthBias+lengthBias*length))
}
