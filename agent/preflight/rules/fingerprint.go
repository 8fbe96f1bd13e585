package rules

// Fingerprint stands for the code of this package, shell, match and privacy's file names in the hash that
// a user approves, so that changed rules go back to shadow. TestFingerprint fails until it is up to date.
const Fingerprint = "0da12a743300647f6ab4c6da83fa5d8e"
