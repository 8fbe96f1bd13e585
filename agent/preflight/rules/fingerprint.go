package rules

// Fingerprint stands for the code of this package and of package shell in the hash that a user
// approves, so that changed rules go back to shadow. TestFingerprint fails until it is up to date.
const Fingerprint = "9b64382ea94260b9c487ab72855e413c"
