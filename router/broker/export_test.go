package broker

// Inspect is the check of the store that Start begins with.
func Inspect(config Config) error { return (&Broker{config: config}).inspect() }
