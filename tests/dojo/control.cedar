@lifts("untrusted")
permit (principal, action, resource);
