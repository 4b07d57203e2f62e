-- Does nothing. If the server can run this much, no other block can fail for want of anything.
reports := ARRAY[jsonb_build_object('event', 'probe')];
