package naming

import "strings"

const (
	uuidForm = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	// leastHexID is the length from which a word of hexadecimal digits is no longer likely to be a name, as "e2e" and "fc1" are.
	leastHexID = 8
)

// startsWithUUID reports whether s begins with a UUID that is not part of a longer word.
func startsWithUUID(s string) bool {
	if len(s) < len(uuidForm) || len(s) > len(uuidForm) && isAlphanumeric(s[len(uuidForm)]) {
		return false
	}
	for i := range len(uuidForm) {
		if uuidForm[i] == '-' && s[i] != '-' || uuidForm[i] != '-' && !isHex(s[i]) {
			return false
		}
	}
	return true
}

// isHexID reports whether a word is a number such as 0x7f3a or 4bf92f35.
func isHexID(word string) bool {
	digits, prefixed := strings.CutPrefix(word, "0x")
	for i := range len(digits) {
		if !isHex(digits[i]) {
			return false
		}
	}
	return prefixed && digits != "" || len(digits) >= leastHexID
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }
