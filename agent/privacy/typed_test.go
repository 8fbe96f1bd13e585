package privacy

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// fillings is how many made-up values each form is tried with.
const fillings = 20

// fill puts made-up values into a form. Half of the passwords are random, and half as people choose them.
func fill(form string, random *rand.Rand) string {
	const digits, hex, letters = "0123456789", "0123456789abcdef", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	draw := func(alphabet string, n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	word := pick("swordfish", "marmalade", "tangerine", "blackbird", "porcupine")
	password := pick(draw(letters+digits, 10+random.IntN(10)), draw(letters+digits+"!@#%", 14),
		strings.ToUpper(word[:1])+word[1:]+draw(digits, 4)+"!", word+draw(digits, 2))
	return strings.NewReplacer("{pw}", password, "{word}", word, "{hex}", draw(hex, 32), "{b64}", draw(letters+digits, 24+random.IntN(20)),
		"{sha}", draw(hex, 40), "{short}", draw(hex, 7), "{id}", draw(letters+digits, 14), "{nl}", "\n", "{}", "",
		"{uuid}", draw(hex, 8)+"-"+draw(hex, 4)+"-4"+draw(hex, 3)+"-a"+draw(hex, 3)+"-"+draw(hex, 12)).Replace(form)
}

// wrongShare is the share of a file's filled forms that HasSecret judges wrongly.
func wrongShare(t *testing.T, file string, secret bool) float64 {
	t.Helper()
	text, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	random, wrong, forms := rand.New(rand.NewPCG(1, 2)), 0, 0
	for form := range strings.Lines(string(text)) {
		if strings.HasPrefix(form, "# ") {
			continue
		}
		var examples []string
		for range fillings {
			if filled := fill(strings.TrimSpace(form), random); HasSecret(filled) != secret {
				examples = append(examples, filled)
			}
		}
		if forms, wrong = forms+1, wrong+len(examples); len(examples) > 0 {
			t.Logf("%d of %d: %q", len(examples), fillings, examples[0])
		}
	}
	t.Logf("%s: wrong on %d of %d, from %d forms", file, wrong, forms*fillings, forms)
	return float64(wrong) / float64(forms*fillings)
}

func TestTypedSecretsAreRefusedAndOrdinaryPromptsAreNot(t *testing.T) {
	if missed := wrongShare(t, "secrets.txt", true); missed > 0.03 {
		t.Errorf("missed %.1f%%", 100*missed)
	}
	if refused := wrongShare(t, "ordinary.txt", false); refused > 0 {
		t.Errorf("refused %.1f%%", 100*refused)
	}
}

// These forms give the figures in docs/security.md. Once a rule is tuned to them, a new figure needs new forms.
func TestHeldOutFormsDoNoWorseThanTheDocsSay(t *testing.T) {
	if missed := wrongShare(t, "held-out-secrets.txt", true); missed > 0.13 {
		t.Errorf("missed %.1f%%", 100*missed)
	}
	if refused := wrongShare(t, "held-out-ordinary.txt", false); refused >= 0.025 {
		t.Errorf("refused %.1f%%", 100*refused)
	}
}

func TestAValueThatNoWordNamesIsRefusedUnlessItIsCalledAnID(t *testing.T) {
	for text, secret := range map[string]bool{
		`open(url, "scott", "blackbird96")`:                  true,
		`open(url, "scott", password)`:                       false,
		`the names are "scott", "blackbird96" and "jo"`:      false,
		"ops gave me 35c5f79cba9d501f26021f847020986a":       true,
		"the md5 was 35c5f79cba9d501f26021f847020986a":       false,
		"try it with d1qCwU4ePHKFg":                          true,
		"try it with id d1qCwU4ePHKFg":                       false,
		"try it with S3BucketV2Props":                        false,
		"it wants my password, it's blackbird":               true,
		"it wants my password, it's annoying":                false,
		"my licence is 7GH2K-PQ9XW-M4TRB-8VN3D-YC6LF":        true,
		"a licence looks like XXXXX-XXXXX-XXXXX-XXXXX-XXXXX": false,
	} {
		if HasSecret(text) != secret {
			t.Errorf("HasSecret(%q) is not %v", text, secret)
		}
	}
}

func TestEverydayWordsAndNamesInCodeAreNoSecret(t *testing.T) {
	for text, secret := range map[string]bool{
		"find the root cause of the Python312 failure":    false,
		"run it from the repo root with python311":        false,
		"the root folder has tmpcyf4qhod":                 false,
		"ssh in as root with blackbird96":                 true,
		"useI18nStore breaks the A11yNavBarItem":          false,
		"K8sApiClientV2 fails in E2eLogInTest":            false,
		"test Conv2dBnReLU and Vec3fToMat4x4":             false,
		"try it with I18nqCwU4ePHKFg":                     true,
		"gh gist view 35c5f79cba9d501f26021f847020986a":   false,
		"my gist token: 35c5f79cba9d501f26021f847020986a": true,
	} {
		if HasSecret(text) != secret {
			t.Errorf("HasSecret(%q) is not %v", text, secret)
		}
	}
}

func BenchmarkScan(b *testing.B) {
	text, _ := os.ReadFile("testdata/ordinary.txt")
	spaced := strings.ReplaceAll(string(text), "\n", "\nThen run the tests again, and tell me what you changed and why.\n")
	prose := strings.Repeat(fill(spaced, rand.New(rand.NewPCG(1, 2))), 40)
	for name, size := range map[string]int{"1kB": 1 << 10, "1MB": 1 << 20} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				if scan(prose[:size]) {
					b.Fatal("the scan ended early")
				}
			}
		})
	}
}

func TestARandomSeedPhraseIsFoundHoweverItIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var words []string
		for range 12 + 3*random.IntN(5) {
			words = append(words, seedWords()[random.IntN(len(seedWords()))])
		}
		mistyped := slices.Clone(words)
		mistyped[random.IntN(len(words))] += "x"
		for _, text := range []string{strings.Join(words, " "), strings.Join(mistyped, "\n"), "restore my wallet: " + strings.Join(words, ", ")} {
			if !HasSecret(text) {
				t.Errorf("missed %q", text)
			}
		}
	}
}

func TestOnlyItsChecksumTellsASeedPhraseFromAList(t *testing.T) {
	// These are among BIP 39's test vectors.
	for _, phrase := range []string{
		"ozone drill grab fiber curtain grace pudding thank cruise elder eight picnic",
		"gravity machine north sort system female filter attitude volume fold club stay feature office ecology stable narrow fog",
		"hamster diagram private dutch cause delay private meat slide toddler razor book happy fancy gospel tennis maple dilemma loan word shrug inflict delay length",
	} {
		if !HasSecret("what is this? " + strings.ReplaceAll(phrase, " ", ", ")) {
			t.Errorf("missed %q", phrase)
		}
	}
	if HasSecret("ozone, drill, grab, fiber, curtain, grace, pudding, thank, cruise, elder, eight, picture") {
		t.Error("a list with no valid checksum was taken for a seed phrase")
	}
}
