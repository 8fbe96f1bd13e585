package rules

// Fingerprint stands for the code of this package, and of shell and match, in the hash that a user
// approves, so that changed rules go back to shadow. TestFingerprint fails until it is up to date.
const Fingerprint = "dcbbfd0ba4d0475a96bf4146666b64a2"
