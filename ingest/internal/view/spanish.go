package view

import (
	_ "embed" // for the translations
	"sync"

	"github.com/pelletier/go-toml/v2"
)

//go:embed spanish.toml
var spanishFile []byte

// spanish maps each English phrase to its translation.
var spanish = sync.OnceValue(func() (phrases map[string]string) {
	_ = toml.Unmarshal(spanishFile, &phrases) // a test checks the file against every phrase in use
	return phrases
})
