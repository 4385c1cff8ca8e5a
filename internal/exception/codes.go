package exception

// Code is one of ClickHouse's error codes.
type Code int32

// The codes that the proxy raises or looks for.
const (
	Aborted                 Code = 236
	NotEnoughSpace          Code = 243
	SocketTimeout           Code = 209
	LimitExceeded           Code = 290
	CannotReadAllData       Code = 33
	CannotDecompress        Code = 271
	QuotaExceeded           Code = 201
	SessionIDEmpty          Code = 744
	InvalidSessionTimeout   Code = 374
	SessionIsLocked         Code = 373
	SessionNotFound         Code = 372
	BadArguments            Code = 36
	UnknownIdentifier       Code = 47
	AmbiguousIdentifier     Code = 207
	IllegalAggregation      Code = 184
	NotAnAggregate          Code = 215
	ExpectedAllOrDistinct   Code = 558
	TypeMismatch            Code = 53
	NotImplemented          Code = 48
	LogicalError            Code = 49
	UnknownTable            Code = 60
	SyntaxError             Code = 62
	UnknownPacketFromClient Code = 99
	UnknownPacketFromServer Code = 100
	UnexpectedPacket        Code = 101
	IncorrectData           Code = 117
	TooLargeArraySize       Code = 128
	TooLargeStringSize      Code = 131
	UnknownSetting          Code = 115
	TimeoutExceeded         Code = 159
	TooDeepAST              Code = 167
	TooBigAST               Code = 168
	NetworkError            Code = 210
	MemoryLimitExceeded     Code = 241
	QueryWasCancelled       Code = 394
	UnknownQueryParameter   Code = 456
	AccessDenied            Code = 497
	AuthenticationFailed    Code = 516
	ClusterDoesNotExist     Code = 701
	CachedNondeterministic  Code = 704
	CachedSystemTable       Code = 719
	QueryIDInUse            Code = 216
	TooManyQueries          Code = 202
	AllConnectionTriesFail  Code = 279
)

var names = map[Code]string{
	Aborted:                 "ABORTED",
	NotEnoughSpace:          "NOT_ENOUGH_SPACE",
	SocketTimeout:           "SOCKET_TIMEOUT",
	LimitExceeded:           "LIMIT_EXCEEDED",
	CannotReadAllData:       "CANNOT_READ_ALL_DATA",
	CannotDecompress:        "CANNOT_DECOMPRESS",
	QuotaExceeded:           "QUOTA_EXCEEDED",
	SessionIDEmpty:          "SESSION_ID_EMPTY",
	InvalidSessionTimeout:   "INVALID_SESSION_TIMEOUT",
	SessionIsLocked:         "SESSION_IS_LOCKED",
	SessionNotFound:         "SESSION_NOT_FOUND",
	BadArguments:            "BAD_ARGUMENTS",
	UnknownIdentifier:       "UNKNOWN_IDENTIFIER",
	AmbiguousIdentifier:     "AMBIGUOUS_IDENTIFIER",
	IllegalAggregation:      "ILLEGAL_AGGREGATION",
	NotAnAggregate:          "NOT_AN_AGGREGATE",
	ExpectedAllOrDistinct:   "EXPECTED_ALL_OR_DISTINCT",
	TypeMismatch:            "TYPE_MISMATCH",
	NotImplemented:          "NOT_IMPLEMENTED",
	LogicalError:            "LOGICAL_ERROR",
	UnknownTable:            "UNKNOWN_TABLE",
	SyntaxError:             "SYNTAX_ERROR",
	UnknownPacketFromClient: "UNKNOWN_PACKET_FROM_CLIENT",
	UnknownPacketFromServer: "UNKNOWN_PACKET_FROM_SERVER",
	UnexpectedPacket:        "UNEXPECTED_PACKET_FROM_CLIENT",
	IncorrectData:           "INCORRECT_DATA",
	TooLargeArraySize:       "TOO_LARGE_ARRAY_SIZE",
	TooLargeStringSize:      "TOO_LARGE_STRING_SIZE",
	UnknownSetting:          "UNKNOWN_SETTING",
	TimeoutExceeded:         "TIMEOUT_EXCEEDED",
	TooDeepAST:              "TOO_DEEP_AST",
	TooBigAST:               "TOO_BIG_AST",
	NetworkError:            "NETWORK_ERROR",
	MemoryLimitExceeded:     "MEMORY_LIMIT_EXCEEDED",
	QueryWasCancelled:       "QUERY_WAS_CANCELLED",
	UnknownQueryParameter:   "UNKNOWN_QUERY_PARAMETER",
	AccessDenied:            "ACCESS_DENIED",
	AuthenticationFailed:    "AUTHENTICATION_FAILED",
	ClusterDoesNotExist:     "CLUSTER_DOESNT_EXIST",
	CachedNondeterministic:  "QUERY_CACHE_USED_WITH_NONDETERMINISTIC_FUNCTIONS",
	CachedSystemTable:       "QUERY_CACHE_USED_WITH_SYSTEM_TABLE",
	QueryIDInUse:            "QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING",
	TooManyQueries:          "TOO_MANY_SIMULTANEOUS_QUERIES",
	AllConnectionTriesFail:  "ALL_CONNECTION_TRIES_FAILED",
}
