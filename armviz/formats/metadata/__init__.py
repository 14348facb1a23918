"""What a file says beside its graph. It is read on request, from what the network keeps."""
