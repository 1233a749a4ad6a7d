package format

// Windows has no IANA time zone database of its own.
import _ "time/tzdata"
