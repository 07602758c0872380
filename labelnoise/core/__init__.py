"""What all layers share: arrays, the interval, records and settings, registries and progress."""
