package rules

// Fingerprint stands for the code of this package, and of shell and match, in the hash that a user
// approves, so that changed rules go back to shadow. TestFingerprint fails until it is up to date.
const Fingerprint = "8395736e6d9cb8df30d239d652cc1401"
