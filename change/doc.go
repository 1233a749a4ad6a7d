// Package change holds the types that every part of attrctl shares: what a node is
// ([State], [Load]), what is asked of it ([Target], [Policy]), the plan that follows
// ([Change]) and how that ends ([Result]). It does no I/O.
//
// A gate plugin is given a [Change]. The other types are exported for attrctl's own
// programs, and may change.
package change
