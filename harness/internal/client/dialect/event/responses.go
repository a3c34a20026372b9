package event

// responses reads an event of OpenAI's Responses route, or a whole response.
// An event's type may come after its delta, so nothing is decided until its end.
func (e *Event) responses(s *scanner) {
	var kind, delta, model Text
	var item outputItem
	index := 0
	for key := range s.members {
		switch string(key) {
		case "type":
			kind = s.text()
		case "delta":
			delta = s.textOrSkip()
		case "output_index":
			index = s.count()
		case "item":
			item = readItem(s)
		case "response": // its output repeats what was streamed
			for key := range s.members {
				e.outcome(s, key)
			}
		case "model":
			model = s.textOrSkip()
		case "output":
			for ok := s.array(); ok; ok = s.more(']') {
				e.addItem(readItem(s), len(e.Calls))
			}
		default:
			e.outcome(s, key)
		}
	}
	if e.Model == nil { // a gateway adds its own name beside the response, which has that of the model
		e.Model = model
	}
	switch string(kind) {
	case `"response.output_text.delta"`, `"response.refusal.delta"`:
		e.Answer = delta
	case `"response.reasoning_text.delta"`, `"response.reasoning_summary_text.delta"`:
		e.Reasoning = delta
	case `"response.function_call_arguments.delta"`, `"response.custom_tool_call_input.delta"`:
		e.addCall(CallPart{Index: index, Arguments: delta})
	case `"response.output_item.added"`:
		item.text = nil // deltas bring it
		e.addItem(item, index)
	case `"response.completed"`:
		e.Last = true
		if e.Finish == nil {
			e.Finish = completed
		}
	case `"response.incomplete"`:
		e.Last = true
	case `"response.failed"`, `"error"`:
		e.Failed = true
	}
}

var completed = Text(`"completed"`)

// outcome reads a member of a response that may say how it ended.
func (e *Event) outcome(s *scanner, key []byte) {
	switch string(key) {
	case "status":
		switch status := s.textOrSkip(); string(status) {
		case `"failed"`:
			e.Failed = true
		case `"completed"`, `"incomplete"`, `"cancelled"`: //nolint:misspell // as OpenAI spells it
			if e.Finish == nil {
				e.Finish = status
			}
		}
	case "incomplete_details":
		for key := range s.members {
			if string(key) == "reason" {
				keep(&e.Finish, s.text())
			}
		}
	case "usage":
		e.usage(s)
	default:
		e.other(s, key)
	}
}

// An outputItem is a message, some reasoning or a tool call.
type outputItem struct{ kind, name, arguments, text Text }

func readItem(s *scanner) (item outputItem) {
	for key := range s.members {
		switch string(key) {
		case "type":
			item.kind = s.text()
		case "name":
			item.name = s.text()
		case "arguments", "input":
			item.arguments = s.textOrSkip()
		case "content", "summary":
			for ok := s.array(); ok; ok = s.more(']') {
				keep(&item.text, readBlock(s).text)
			}
		}
	}
	return item
}

func (e *Event) addItem(item outputItem, index int) {
	switch string(item.kind) {
	case `"message"`:
		keep(&e.Answer, item.text)
	case `"reasoning"`:
		keep(&e.Reasoning, item.text)
	case `"function_call"`, `"custom_tool_call"`:
		e.addCall(CallPart{Index: index, Name: item.name, Arguments: item.arguments, Opens: true})
	}
}
