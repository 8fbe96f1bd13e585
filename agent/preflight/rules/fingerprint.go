package rules

// Fingerprint stands for the code of this package and of package shell in the hash that a user
// approves, so that changed rules go back to shadow. TestFingerprint fails until it is up to date.
const Fingerprint = "9c9ade9a3aefdccd94cd043413e61ddf"
