package router

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

// continuationWords agree, point back, or ask for more. None of them names any work.
var continuationWords = sync.OnceValue(func() []string {
	return strings.Fields(`
		go going on ahead continue continuing proceed resume carry keep move finish complete retry try again redo
		do implement execute apply make start begin build ship run fix work working get done pick up left off stop stopped
		yes yeah yep yup y ok okay k sure alright right fine good great perfect cool nice lgtm agreed agree approved approve
		confirm confirmed correct exactly sounds looks no nope not still broken failing fails failed wrong same error
		doesn didn isn don t s m ll re let lets us i we you your my our me can could would should will please pls plz thanks thank
		it that this these those them so the a an all both rest remaining everything next last first second third one two three
		other more further plan plans step steps phase part option options task item items change changes
		suggestion suggestions proposal approach recommendation recommended suggested proposed planned described discussed
		implementation implementing above previous b c d now then and but just with for from to of as at in is are was were
		where what until when out through away
		weiter weitermachen mach ja bitte continúa continua continuar sigue adelante sí si sim dale hazlo por favor
		continuez oui vas prosegui procedi vai продолжай продолжи продолжить дальше давай да делай
		继续 請繼續 请继续 继续吧 繼續 好 好的 可以 是 是的 开始 开始吧 执行 続けて 続けてください 続き 進めて はい お願いします
		계속 계속해 계속해줘 진행 진행해 진행해줘 네 응`)
})

// onlyContinues reports whether a prompt, such as "go on" or "Implement the plan.", says nothing
// of the work itself. However short it is, the work may be as hard as the thread's last.
func onlyContinues(prompt string) bool {
	const maxLength = 160
	if len(prompt) > maxLength {
		return false
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(prompt), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if !slices.Contains(continuationWords(), word) {
			return false
		}
	}
	return true
}
