package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A member is one file of an archive. Directories get no entries, so that unpacking
// over /usr/local leaves the owners and modes of those that exist.
type member struct {
	name, source string
	mode         fs.FileMode
}

func (b *builder) archive(name string, write func(io.Writer, []member) error, members []member) error {
	var data bytes.Buffer
	if err := write(&data, members); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(b.out, name), data.Bytes(), 0o644); err != nil {
		return err
	}
	b.finished(name)
	return nil
}

// writeTar gives every file to root, whoever builds it.
func writeTar(w io.Writer, members []member) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, m := range members {
		data, err := os.ReadFile(m.source)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: m.name, Mode: int64(m.mode), Size: int64(len(data)), ModTime: time.Now().Truncate(time.Second)})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeZip(w io.Writer, members []member) error {
	archive := zip.NewWriter(w)
	for _, m := range members {
		data, err := os.ReadFile(m.source)
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: time.Now()}
		header.SetMode(m.mode)
		file, err := archive.CreateHeader(header)
		if err == nil {
			_, err = file.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
