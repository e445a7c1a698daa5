package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	oldestJava = 17
	javaRemedy = "sudo apt-get install openjdk-17-jre-headless maven"
)

// Java returns a Java runtime that is new enough for Kafka 4.
func (c *Cache) Java(ctx context.Context) (Program, error) {
	if java, found := onPath("java"); found && javaRelease(ctx, java) >= oldestJava {
		return java, nil
	}
	return c.condaJavaTool(ctx, "java")
}

// javaRelease is 0 for a runtime that does not say.
func javaRelease(ctx context.Context, java Program) int {
	output, _ := java.Run(ctx, "", "-version")
	match := regexp.MustCompile(`version "(\d+)`).FindStringSubmatch(output)
	if match == nil {
		return 0
	}
	release, _ := strconv.Atoi(match[1])
	return release
}

func (c *Cache) maven(ctx context.Context) (Program, error) {
	if maven, found := onPath("mvn"); found {
		return maven, nil
	}
	return c.condaJavaTool(ctx, "mvn")
}

func (c *Cache) condaJavaTool(ctx context.Context, name string) (Program, error) {
	prefix, err := c.conda(ctx, "jdk-and-maven", javaRemedy, fmt.Sprintf("openjdk=%d", oldestJava), "maven")
	return Program{
		Path: filepath.Join(prefix, "bin", name),
		Env:  []string{"JAVA_HOME=" + filepath.Join(prefix, "lib", "jvm")},
	}, err
}

// Artifact names a Maven artifact.
type Artifact struct {
	Group, Name, Version string
	// Without is a group to leave out of the artifact's dependencies.
	Without string
}

// Jars returns a folder whose only subfolder, lib, holds the artifacts and all that they need.
// That is also the layout of a Kafka Connect plugin path.
func (c *Cache) Jars(ctx context.Context, name string, artifacts ...Artifact) (string, error) {
	return c.Ensure(ctx, name, func(dir string) error {
		maven, err := c.maven(ctx)
		if err != nil {
			return err
		}
		// Maven's local repository is not safe for parallel downloads.
		lock, err := lockFile(ctx, filepath.Join(c.dir, "maven.lock"))
		if err != nil {
			return err
		}
		defer func() { _ = lock.Close() }()
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom(artifacts), 0o644); err != nil {
			return err
		}
		_, err = maven.Run(ctx, dir, "--batch-mode", "--quiet", "dependency:copy-dependencies",
			"-DincludeScope=runtime", "-DoutputDirectory=lib")
		if err != nil {
			return err
		}
		return os.RemoveAll(filepath.Join(dir, "target"))
	})
}

func pom(artifacts []Artifact) []byte {
	lines := []string{
		"<project><modelVersion>4.0.0</modelVersion>",
		"<groupId>cdcwatch</groupId><artifactId>lab</artifactId><version>1</version><dependencies>",
	}
	for _, a := range artifacts {
		lines = append(lines, fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>",
			a.Group, a.Name, a.Version))
		if a.Without != "" {
			lines = append(lines, "<exclusions><exclusion><groupId>"+a.Without+
				"</groupId><artifactId>*</artifactId></exclusion></exclusions>")
		}
		lines = append(lines, "</dependency>")
	}
	return []byte(strings.Join(append(lines, "</dependencies></project>\n"), "\n"))
}
