package event

// messages reads an event of Anthropic's Messages route, or a whole message.
func (e *Event) messages(s *scanner) {
	var streamed block
	index := 0
	for key := range s.members {
		switch string(key) {
		case "type":
			kind := s.text()
			e.Last, e.Failed = string(kind) == `"message_stop"`, e.Failed || string(kind) == `"error"`
		case "index":
			index = s.count()
		case "delta":
			streamed = readBlock(s)
		case "content_block":
			streamed = readBlock(s)
			if string(streamed.arguments) == "{}" {
				streamed.arguments = nil // a placeholder for what deltas bring
			}
		case "message":
			if s.peek() == '{' { // and not a gateway's error
				for key := range s.members {
					e.messageMember(s, key)
				}
			}
		default:
			e.messageMember(s, key)
		}
	}
	e.addBlock(streamed, index)
}

func (e *Event) messageMember(s *scanner, key []byte) {
	switch string(key) {
	case "content":
		for ok := s.array(); ok; ok = s.more(']') {
			e.addBlock(readBlock(s), len(e.Calls))
		}
	case "stop_reason":
		keep(&e.Finish, s.text())
	case "usage":
		e.usage(s)
		e.Input, e.Uncached = Absent, e.Input
	default:
		e.other(s, key)
	}
}

// A block is a piece of content, or a change to one or to its message.
type block struct{ text, thinking, name, arguments, finish Text }

func readBlock(s *scanner) (b block) {
	for key := range s.members {
		switch string(key) {
		case "text", "refusal":
			b.text = s.text()
		case "thinking":
			b.thinking = s.text()
		case "name":
			b.name = s.text()
		case "partial_json", "input":
			b.arguments = s.arguments()
		case "stop_reason":
			b.finish = s.text()
		}
	}
	return b
}

func (e *Event) addBlock(b block, index int) {
	keep(&e.Answer, b.text)
	keep(&e.Reasoning, b.thinking)
	keep(&e.Finish, b.finish)
	e.addCall(CallPart{Index: index, Name: b.name, Arguments: b.arguments})
}
