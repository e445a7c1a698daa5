package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// javaArgs favour a quick start and little memory over peak speed.
func javaArgs(jars string, more ...string) []string {
	return append([]string{
		"-Xms128m", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
		"-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", filepath.Join(jars, "lib", "*"),
	}, more...)
}

// javaServer is a JVM with a folder of its own, which can be started again once it has ended.
type javaServer struct {
	lab  *Lab
	name string
	dir  string

	mu      sync.Mutex
	process *process
	closed  bool
}

func (l *Lab) newJavaServer(name string) (*javaServer, error) {
	s := &javaServer{lab: l, name: name, dir: filepath.Join(l.dir, name)}
	l.parts.add(s.close)
	return s, os.Mkdir(s.dir, 0o700)
}

// launch does not wait for the server to be ready.
func (s *javaServer) launch(jars string, args ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the lab is closed")
	}
	if s.process != nil && !s.process.exited() {
		return fmt.Errorf("%s is already running", s.name)
	}
	common := javaArgs(jars, "-Djava.io.tmpdir="+s.dir, "-Djdk.net.hosts.file="+s.lab.DNS.hostsFile)
	started, err := startProcess(s.name, filepath.Join(s.dir, "log"), s.lab.programs.java, append(common, args...)...)
	if err == nil {
		s.process = started
	}
	return err
}

func (s *javaServer) current() *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

func (s *javaServer) running() bool {
	current := s.current()
	return current != nil && !current.exited()
}

// shutdown fails only if the server had to be killed, as a JVM reports any SIGTERM as a failure.
func (s *javaServer) shutdown(ctx context.Context) error {
	if err := s.current().terminate(ctx); ctx.Err() != nil {
		return err
	}
	return nil
}

func (s *javaServer) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.process != nil {
		s.process.kill()
	}
}
