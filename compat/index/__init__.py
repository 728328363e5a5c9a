"""Reads package indexes: releases, their files and the members of remote wheels."""
