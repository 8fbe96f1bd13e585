package router

import (
	"slices"
	"strings"
	"unicode"
)

// Each list has a space on both sides of every word.
const (
	// pointingWords agree, or point back at what was said or done.
	pointingWords = " continue continuing proceed resume ahead carry yes yeah yep yup sure lgtm agreed agree approved approve " +
		"confirmed sounds still again retry rest remaining option options plan suggestion suggestions proposal approach " +
		"recommendation recommended suggested proposed planned described discussed former latter " +
		"weiter weitermachen fortfahren ja continúa continua continuar continúe sigue adelante sí continuez oui prosegui procedi " +
		"opción opção opzione plano продолжай продолжи продолжить дальше давай да вариант план "
	// fillerWords are English, and say nothing of the work.
	fillerWords = " go going on keep move finish complete try redo do implement execute apply make start begin build ship run " +
		"fix work working works get done pick choose take use up left off stop stopped y k alright right fine good great perfect " +
		"cool nice confirm correct exactly looks nope not broken failing fails failed failures wrong same error errors issues " +
		"problems findings found said doesn didn isn don t s m ll re let lets us i we you your my our me can could would should " +
		"will please pls plz thanks thank it that this these those them so the a an all both everything next last first second " +
		"third fourth one ones two three other more further plans step steps phase part task item items change changes way " +
		"implementation implementing above previous before b c d now then and but just with for from to of as at in is are was " +
		"were be have want like prefer think better best happen where what until when out through away "
	// workWords begin a piece of work of its own.
	workWords = " add create write update edit rename remove delete replace revert undo fix run commit push pull merge rebase git " +
		"bump format lint install check review test list show print read open find search say tell explain describe " +
		"summarize summarise translate why how which who "
)

// onlyContinues reports whether a prompt, such as "go on" or "Implement the plan.", says nothing
// of the work itself. However short it is, the work may be as hard as the thread's last.
// In doubt the answer is yes, which at worst keeps the thread on the model that it has.
func onlyContinues(prompt string) bool {
	const maxBytes, fewWords, fewCharacters = 200, 6, 16
	if len(prompt) > maxBytes {
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(prompt), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) })
	words = slices.DeleteFunc(words, func(word string) bool { return in(" ok okay no ", word) }) // many languages have these
	has := func(list string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return in(list, word) })
	}
	switch {
	case !slices.ContainsFunc(words, func(word string) bool { return !in(pointingWords, word) && !in(fillerWords, word) }):
		return true
	case has(workWords):
		return false
	case has(pointingWords):
		return true
	case strings.ContainsFunc(prompt, writtenWithoutSpaces):
		return len([]rune(prompt)) <= fewCharacters
	case slices.ContainsFunc(words, func(word string) bool { return len(word) > 2 && in(fillerWords, word) }):
		return len(words) <= 2 // an idiom such as "fire away", or a slip of the finger
	}
	return len(words) <= fewWords // in another language, only the length tells
}

func in(list, word string) bool { return strings.Contains(list, " "+word+" ") }

func writtenWithoutSpaces(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}
