//! The core: the steps that give a device variable a shadow on the host. It names no tool.

pub mod glue;

pub mod select;

pub mod expose;

pub mod manifest;

pub mod shadow;

pub mod register;
