// Package loopwisev1 holds the messages and stubs of the protocol loopwise.v1. Every file but this
// one is generated.
package loopwisev1

// AsController returns x itself.
func (x *Controller) AsController() *Controller { return x }

// AsController returns the choice of this control law.
func (x *Auto) AsController() *Controller { return &Controller{Kind: &Controller_Auto{x}} }

// AsController returns the choice of this control law.
func (x *Tracker) AsController() *Controller { return &Controller{Kind: &Controller_Tracker{x}} }

// AsController returns the choice of this control law.
func (x *Ellipsoid) AsController() *Controller { return &Controller{Kind: &Controller_Ellipsoid{x}} }

// AsController returns the choice of this control law.
func (x *Lqr) AsController() *Controller { return &Controller{Kind: &Controller_Lqr{x}} }

// AsController returns the choice of this control law.
func (x *HInfinity) AsController() *Controller { return &Controller{Kind: &Controller_Hinf{x}} }

// AsController returns the choice of this control law.
func (x *Pid) AsController() *Controller { return &Controller{Kind: &Controller_Pid{x}} }

// AsController returns the choice of this control law.
func (x *Hold) AsController() *Controller { return &Controller{Kind: &Controller_Hold{x}} }

// AsController returns the choice of this control law.
func (x *Lqg) AsController() *Controller { return &Controller{Kind: &Controller_Lqg{x}} }

// AsController returns the choice of this control law.
func (x *OnlineLqr) AsController() *Controller { return &Controller{Kind: &Controller_Ce{x}} }
