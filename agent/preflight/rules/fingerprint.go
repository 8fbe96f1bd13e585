package rules

// Fingerprint stands for the code of this package, and of shell and match, in the hash that a user
// approves, so that changed rules go back to shadow. TestFingerprint fails until it is up to date.
const Fingerprint = "0c8b81c2eec6064d4a063546a2f48025"
