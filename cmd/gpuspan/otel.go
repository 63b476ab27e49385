package main

import (
	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
)

// The SDK's encoder of metrics reads the OTEL_ variables too, and would log the wrong ones in its
// own form, beside gpuspan's warnings about them.
func init() { otel.SetLogger(logr.Discard()) }
