package rtc

import (
	"github.com/pion/logging"
	"github.com/rs/zerolog"
)

// pionLog passes on pion's warnings and errors at debug level: they are about
// single packets and ordinary hang-ups. Its lower levels are dropped, since they
// include ICE passwords.
type pionLog struct{ log zerolog.Logger }

func (l pionLog) NewLogger(string) logging.LeveledLogger { return l }

func (l pionLog) Error(message string)              { l.log.Debug().Msg(message) }
func (l pionLog) Errorf(format string, args ...any) { l.log.Debug().Msgf(format, args...) }
func (l pionLog) Warn(message string)               { l.Error(message) }
func (l pionLog) Warnf(format string, args ...any)  { l.Errorf(format, args...) }
func (pionLog) Info(string)                         {}
func (pionLog) Infof(string, ...any)                {}
func (pionLog) Debug(string)                        {}
func (pionLog) Debugf(string, ...any)               {}
func (pionLog) Trace(string)                        {}
func (pionLog) Tracef(string, ...any)               {}
