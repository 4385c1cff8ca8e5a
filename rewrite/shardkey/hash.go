package shardkey

import (
	"crypto/md5"
	"encoding/binary"
	"math/bits"

	xxhash32 "github.com/OneOfOne/xxhash"
	"github.com/cespare/xxhash/v2"
	"github.com/dchest/siphash"
	"github.com/go-faster/city"
	"github.com/twmb/murmur3"
)

// hasher is a hash function of any number of arguments. It hashes each one's stored bytes, and folds the hashes.
type hasher struct {
	size  int
	bytes func([]byte) uint64
	// number, if set, hashes numbers in place of bytes.
	number func(uint64) uint64
	// fold defaults to hashing the two hashes side by side.
	fold func(left, right uint64) uint64
}

var (
	cityHash64 = hasher{size: 8, bytes: city.CH64, number: intHash64, fold: foldCity}
	sipHash64  = hasher{size: 8, bytes: func(data []byte) uint64 { return siphash.Hash(0, 0, data) }}
	xxHash64   = hasher{size: 8, bytes: xxhash.Sum64, fold: foldCity}
	xxHash32   = hasher{size: 4, bytes: func(data []byte) uint64 { return uint64(xxhash32.Checksum32(data)) }, fold: fold32}
	halfMD5    = hasher{size: 8, bytes: func(data []byte) uint64 {
		sum := md5.Sum(data)
		return binary.BigEndian.Uint64(sum[:])
	}}
	murmurHash32 = hasher{size: 4, bytes: func(data []byte) uint64 { return uint64(murmur3.Sum32(data)) }, fold: fold32}
	murmurHash64 = hasher{size: 8, fold: fold64, bytes: func(data []byte) uint64 {
		low, high := murmur3.Sum128(data)
		return low ^ high
	}}
)

func (h hasher) call(args []term) term {
	return term{dataType{size: h.size}, func(row []value) (sum value, known bool) {
		for i, arg := range args {
			v, known := arg.eval(row)
			if !known {
				return value{}, false
			}
			switch own := h.one(arg.dataType, v); {
			case i == 0:
				sum.number = own
			case h.fold != nil:
				sum.number = h.fold(sum.number, own)
			default:
				sum.number = h.bytes(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, sum.number), own))
			}
		}
		return sum, true
	}}
}

func (h hasher) one(t dataType, v value) uint64 {
	if h.number != nil && t.numeric() {
		return h.number(dataType{size: t.size}.wrap(v.number))
	}
	return h.bytes(t.stored(v))
}

func fold32(left, right uint64) uint64 { return intHash32(left) ^ right }
func fold64(left, right uint64) uint64 { return intHash64(left) ^ right }

// foldCity is CityHash's Hash128to64, which the library does not export.
func foldCity(left, right uint64) uint64 {
	mix := func(x uint64) uint64 {
		x *= cityMultiplier
		return x ^ x>>47
	}
	return mix(right^mix(left^right)) * cityMultiplier
}

const cityMultiplier = 0x9ddfea08eb382d69

// intHash64 is MurmurHash3's finalizer, with ClickHouse's salt.
func intHash64(x uint64) uint64 {
	x ^= 0x4cf2d2baae6da887
	x = (x ^ x>>33) * 0xff51afd7ed558ccd
	x = (x ^ x>>33) * 0xc4ceb9fe1a85ec53
	return x ^ x>>33
}

// intHash32 is Thomas Wang's hash from 64 bits to 32, with ClickHouse's salt and rotations.
func intHash32(x uint64) uint64 {
	x ^= 0x75d9543de018bf45
	x = ^x + x<<18
	x = (x ^ bits.RotateLeft64(x, -31)) * 21
	x = (x ^ bits.RotateLeft64(x, -11)) * 65
	return uint64(uint32(x ^ bits.RotateLeft64(x, -22)))
}
