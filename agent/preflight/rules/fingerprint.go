package rules

// Fingerprint stands for the code of this package and of package shell in the hash that a user
// approves, so that changed rules go back to shadow. TestFingerprint fails until it is up to date.
const Fingerprint = "300c4d674d046cd663237e672ac4ed05"
