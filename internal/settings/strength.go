package settings

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Whoever answers at an address that a node dials gets a proof of its secret, and can try guesses
// against that at leisure. These limits turn away what such a search finds first. They cannot show
// that a secret is random.
const (
	leastSecretBytes = 20
	leastSecretBits  = 64
)

// familiar holds the runs that a search tries first.
const familiar = lower + " zyxwvutsrqponmlkjihgfedcba 01234567890 09876543210 qwertyuiop asdfghjkl zxcvbnm " +
	"password passphrase secret sennit admin changeme letmein welcome example default"

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// checkStrength estimates what each of two searches would take: one by characters, and one by words.
func checkStrength(secret string) error {
	var weakness string
	switch {
	case len(secret) < leastSecretBytes:
		weakness = fmt.Sprintf("has fewer than %d characters", leastSecretBytes)
	case len(secret) == 52 && strings.Trim(secret, upper+"234567") == "" && distinctBytes(secret) >= 16:
		return nil // what makeSecret may have stored must always open, whatever runs chance has put in it
	case bitsAsCharacters(secret) < leastSecretBits:
		weakness = "is mostly repeats, runs or common words"
	case bitsAsWords(secret) < leastSecretBits:
		weakness = "is only a few words"
	default:
		return nil
	}
	return fmt.Errorf(`is too easy to guess, as it %s: use 16 random bytes or more, as from "openssl rand -hex 16"`, weakness)
}

// phrase matches words, and the number or the marks that people put after them.
var phrase = regexp.MustCompile(`^([A-Za-z][A-Za-z ._-]*)([^A-Za-z]{0,8})$`)

var oneWord = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// letterPairs are common in English. Each entry is a letter, and those that often follow it.
const letterPairs = "abcdgilmnprstvy baelou caehkortu dadeiosu eacdeilmnprstvxy faeior gaehior haeiot iacdeglmnorstv kei " +
	"laeilosy maeiopy nacdegiost odflmnoprstuvw paelor raderiosty saehiopstu taehiorstuy uclmnprst veia waehio yo"

// bitsAsWords counts the choices in a secret that reads as words. It is infinite for any other.
func bitsAsWords(secret string) float64 {
	const initialBits, pairedBits, letterBits, leastWordBits, suffixBits = 3, 1.5, 4.7, 11, 3.3
	const pairedShare = 0.7 // random letters have about a quarter
	parts := phrase.FindStringSubmatch(secret)
	if parts == nil {
		return math.Inf(1)
	}
	words, suffix := parts[1], parts[2]
	followers := map[byte]string{}
	for _, entry := range strings.Fields(letterPairs) {
		followers[entry[0]] = entry[1:]
	}
	bits, pairs, paired := suffixBits*float64(len(suffix)), 0.0, 0.0
	for _, word := range oneWord.FindAllString(words, -1) {
		wordBits := float64(initialBits)
		for i, text := 1, strings.ToLower(word); i < len(text); i++ {
			pairs++
			if strings.IndexByte(followers[text[i-1]], text[i]) >= 0 {
				wordBits, paired = wordBits+pairedBits, paired+1
			} else {
				wordBits += letterBits
			}
		}
		bits += max(wordBits, leastWordBits)
	}
	if paired < pairedShare*pairs {
		return math.Inf(1)
	}
	return bits
}

func distinctBytes(text string) int {
	sorted := slices.Sorted(slices.Values([]byte(text)))
	return len(slices.Compact(sorted))
}

// bitsAsCharacters counts each character as a free choice among the kinds that the secret has, unless it
// ends a group of three that is familiar or has come before.
func bitsAsCharacters(secret string) float64 {
	choices := 0
	for _, kind := range []string{digits, lower, upper} {
		if strings.ContainsAny(secret, kind) {
			choices += len(kind)
		}
	}
	if strings.Trim(secret, digits+lower+upper) != "" {
		choices += 16 // of the other characters, about as many as people use
	}
	text, chosen, seen := strings.ToLower(secret), 2, map[string]bool{}
	for end := 3; end <= len(text); end++ {
		group := text[end-3 : end]
		if !seen[group] && !strings.Contains(familiar, group) {
			chosen++
		}
		seen[group] = true
	}
	return float64(chosen) * math.Log2(float64(choices))
}
