package silero

// Every arm64 processor has NEON.
var vectors = true
