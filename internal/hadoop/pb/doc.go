// Package pb is Bobbin's schema for Hadoop's wire: the fields that Bobbin uses, under
// message names of its own, and their conversion to and from package yarn.
//
// Numbers, types and defaults below field 1000 are Hadoop's, and a test holds them
// to the descriptors in the stock jars. Fields from 1000 are Bobbin's, and Hadoop ignores them.
// Hadoop's lists of key and value pairs are maps here, which encode alike.
//
// FromX makes a message from a yarn value, and a message's Yarn method goes the other way.
// A missing message converts to the zero value. What is sent for every container also has a direct
// form, in the files named direct, which tests hold to the generated one.
package pb

//go:generate go tool protogen
